"""Files and environment to one frozen `Settings`."""
