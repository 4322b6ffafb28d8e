"""Mortality: yearly rates by region, forecast with intervals."""
