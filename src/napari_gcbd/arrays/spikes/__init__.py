"""Hot pixels and cosmic rays: sharper than the image's detail, and beyond its noise."""
