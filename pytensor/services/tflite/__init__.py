"""What LiteRT and onert share: their two file formats are one FlatBuffers schema and its fork."""

IDENTIFIER = slice(4, 8)  # the bytes of a FlatBuffer that say which schema it has
