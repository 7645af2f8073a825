"""Dataform's files, the second front end: `.sqlx`, `definitions/*.js` and `actions.yaml`."""
