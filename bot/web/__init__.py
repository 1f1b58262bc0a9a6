"""The HTTP server's routes: webhooks, run pages, the operator's page and set-up."""
