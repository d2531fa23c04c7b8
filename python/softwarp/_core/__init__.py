"""What every layer above shares: options, calls, and the one route to native code."""
