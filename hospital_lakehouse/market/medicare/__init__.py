"""What Medicare pays for a service, as a yardstick for what others pay."""
