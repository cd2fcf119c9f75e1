"""Where each form applies. A backend offers those that it can spell. None changes a meaning."""
