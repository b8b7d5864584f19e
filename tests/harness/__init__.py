"""Clients for the tests. They share no code with the product's own client or parsers."""
