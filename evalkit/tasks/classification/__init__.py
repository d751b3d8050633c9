"""Binary, multi-class and multi-label classification."""
