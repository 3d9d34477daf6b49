"""What a bad disk does to a file."""


def flip_bit(path, share):
    """In the byte that lies this share of the way through. The file's mode stays."""
    data, mode = bytearray(path.read_bytes()), path.stat().st_mode
    data[int(share * (len(data) - 1))] ^= 0x40
    path.chmod(0o600)
    path.write_bytes(data)
    path.chmod(mode)
