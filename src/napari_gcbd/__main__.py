"""`python -m napari_gcbd` is the `gcbd` command."""

from napari_gcbd.cli import app

if __name__ == "__main__":
    app(prog_name="gcbd")
