"""The dashboard's pages. Modules here only define functions; ``app.py`` routes to them."""
