"""What LiteRT and onert share: their two file formats are one FlatBuffers schema and its fork."""
