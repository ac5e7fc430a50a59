"""One-class screens, which know authentic material only."""
