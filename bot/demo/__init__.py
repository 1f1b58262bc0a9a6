"""The demo, and the stand-ins for GitHub and the model that it shares with the tests."""
