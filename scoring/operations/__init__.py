"""Running the product: days, nights, the schedule, status and upkeep."""
