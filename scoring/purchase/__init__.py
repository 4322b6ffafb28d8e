"""Purchases: who buys what next."""
