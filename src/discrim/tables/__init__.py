"""Reading and writing tables, and the schema of their columns.

`formats` opens a file or data frame as a `Source` of raw rows. `infer` joins what a user says of
the columns (`roles`) with what their first rows show (`kinds`), and records that in a `Schema`.
`table` reads any source through a schema, at once or in batches, into the numbers that a model
takes.
"""
