"""Reading the tables of deaths, exposures and rates that statistics offices publish."""
