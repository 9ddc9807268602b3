"""A model as a BioImage.IO package, for Fiji, ilastik and QuPath."""
