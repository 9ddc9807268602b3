"""The verdict on a result: tests of the input and the result alone, whatever made it."""
