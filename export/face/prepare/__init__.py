"""From photos and labels to aligned faces."""
