"""`.sqlx` files, the second front end."""
