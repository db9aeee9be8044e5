"""Tables and plots, in which users' text cannot act as markup or as terminal commands."""
