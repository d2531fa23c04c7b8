"""From measurements to a verdict, and to words that say what is wrong."""
