"""How tall people are in one fixed camera's picture, and what that says about their age."""
