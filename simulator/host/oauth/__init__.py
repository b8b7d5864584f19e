"""Signing in with OAuth 2.1. `Authorizer` decides when, and the other modules each take one step."""
