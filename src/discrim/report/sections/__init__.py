"""The parts of the report, in the order of `analysis.SECTIONS`. Each turns a Study into tables."""
