"""The verdict on a result, from the input and the result alone; and the report that shows it."""
