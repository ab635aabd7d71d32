"""The REST API: each route is one call to `Memory`."""
