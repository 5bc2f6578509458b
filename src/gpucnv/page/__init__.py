"""``report.html``: one page that needs no network, with its charts drawn by the browser."""
