"""What a scan is asked for and what it finds: the plan, the settings, and the pool of pairs."""
