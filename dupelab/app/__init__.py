"""The browser app: `server` serves and guards it, `pages` draw it, and `main` joins the two."""
