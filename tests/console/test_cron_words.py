from datetime import UTC, datetime

import pytest

from etlx_console.registry.jobs import Schedule

pytestmark = pytest.mark.extra

# A Thursday.
NOW = datetime(2024, 5, 16, 5, 0, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "words", "times"),
    [
        ("0 6 1-31 * 1", "At 06:00 every day", "16 06:00, 17 06:00, 18 06:00"),
        ("*/90 * * * *", "Every hour at minute 0", "16 06:00, 16 07:00, 16 08:00"),
        ("*/45 * * * *", "Every hour at minutes 0 and 45", "16 05:45, 16 06:00, 16 06:45"),
        ("*/20 5-7 * * *", "Every 20 minutes during hours 5 to 7", "16 05:20, 16 05:40, 16 06:00"),
        ("0 */9 * * *", "At 00:00, 09:00 and 18:00 every day", "16 09:00, 16 18:00, 17 00:00"),
        ("0 6 * * SAT-SUN", "At 06:00 on Saturday and Sunday", "18 06:00, 19 06:00, 25 06:00"),
        (
            "0 6 * * sat-mon",
            "At 06:00 on Monday, Saturday and Sunday",
            "18 06:00, 19 06:00, 20 06:00",
        ),
        ("0 6 * * 5-1/2", "At 06:00 on Friday and Sunday", "17 06:00, 19 06:00, 24 06:00"),
        ("0 6 17 * 0-6", "At 06:00 every day", "16 06:00, 17 06:00, 18 06:00"),
        (
            "0 6 21 * MON",
            "At 06:00 on day 21 of the month, and also on Monday",
            "20 06:00, 21 06:00, 27 06:00",
        ),
        (
            "0 6 */40 * MON",
            "At 06:00 on day 1 of the month, if it is Monday",
            "01 06:00, 01 06:00, 01 06:00",
        ),
        (
            "0 6 L 5-7 *",
            "At 06:00 on the last day of the month in May to July",
            "31 06:00, 30 06:00, 31 06:00",
        ),
        (
            "0 6 * * 1#3",
            "At 06:00 on the third Monday of the month",
            "20 06:00, 17 06:00, 15 06:00",
        ),
    ],
)
def test_the_words_match_the_times(text, words, times):
    pytest.importorskip("cronsim")
    from etlx_console import cron
    from etlx_console.cron_words import in_words

    schedule = cron.checked(Schedule(text, "UTC", "all", 1), NOW)
    assert in_words(schedule) == words
    assert ", ".join(f"{due:%d %H:%M}" for due in cron.next_times(schedule, NOW, 3)) == times
