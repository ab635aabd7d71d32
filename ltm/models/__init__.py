"""Chat models (embedded, behind an endpoint, or recorded) and the small encoders."""
