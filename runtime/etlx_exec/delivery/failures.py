"""How a delivery fails."""

import ssl

from etlx_exec.errors import StepError

MAY_HAVE_ARRIVED = "It may have been accepted all the same, so it is not sent again."


class Refused(StepError):
    """A failure that a retry would not fix."""

    retryable = False


def network_failure(doing: str, error: BaseException, *, in_doubt: bool = False) -> StepError:
    if isinstance(error, ssl.SSLCertVerificationError):
        return Refused(
            f"cannot {doing}: the server's certificate is not trusted ({error.verify_message})\n"
            "To trust your own authority, set SSL_CERT_FILE to its certificate."
        )
    message = f"cannot {doing}: {_cause(error)}"
    return StepError(f"{message}\n{MAY_HAVE_ARRIVED}" if in_doubt else message, in_doubt=in_doubt)


def _cause(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return "timed out waiting for the server"
    if isinstance(error, FileNotFoundError):
        return "there is no such file or folder"
    if isinstance(error, EOFError):
        return "the server closed the connection"
    return getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
