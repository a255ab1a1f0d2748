"""Reading and writing tables, and the schema of their columns.

`formats` opens a file or data frame as a `Source` of raw rows. `infer` joins what a user says of
the columns (`roles`) with what their first rows show (`kinds`), and records that in a `Schema`.
`reading` takes any source through a schema, at once or in batches, to a `Table` of the numbers that
a model takes.
"""
