"""A small CSV table and its expected parse."""

BODY = "".join(f"n{row},{row * 10},{row % 2}\n" for row in range(1, 7))
TABLE = "name,size,y\n" + BODY
EXPECTED = {"name": [f"n{row}" for row in range(1, 7)], "size": list(range(10, 70, 10)), "y": [1, 0] * 3}
