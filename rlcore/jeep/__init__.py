"""The jeep problem apart from learning: its fuel, maps, notation and exact solutions."""
