"""A model as a BioImage.IO package, for Fiji and ilastik."""
