name: napari-gcbd
display_name: GCBD
categories: [Image Processing]
contributions:
  commands:
    - id: napari-gcbd.denoise
      title: Denoise
      python_name: napari_gcbd.plugin.widgets.denoising:Denoise
    - id: napari-gcbd.extract_blocks
      title: Extract noise blocks
      python_name: napari_gcbd.plugin.widgets.training:ExtractBlocks
    - id: napari-gcbd.train_noise_model
      title: Train noise model
      python_name: napari_gcbd.plugin.widgets.training:TrainNoiseModel
    - id: napari-gcbd.train_denoiser
      title: Train denoiser
      python_name: napari_gcbd.plugin.widgets.training:TrainDenoiser
    - id: napari-gcbd.apply
      title: Apply denoiser
      python_name: napari_gcbd.plugin.widgets.denoising:Apply
    - id: napari-gcbd.report
      title: Check the result
      python_name: napari_gcbd.plugin.widgets.report:CheckResult
    - id: napari-gcbd.read
      title: Read FITS, TIFF or OME-Zarr
      python_name: napari_gcbd.plugin.reader:get_reader
    - id: napari-gcbd.write_tiff
      title: Write TIFF
      python_name: napari_gcbd.plugin.writer:write_layers
    - id: napari-gcbd.write_fits
      title: Write FITS
      python_name: napari_gcbd.plugin.writer:write_layers
    - id: napari-gcbd.write_zarr
      title: Write OME-Zarr
      python_name: napari_gcbd.plugin.writer:write_layers
    - id: napari-gcbd.microscopy_stack
      title: Open a noisy microscopy stack
      python_name: napari_gcbd.plugin.reader:microscopy_stack
    - id: napari-gcbd.star_field
      title: Open a noisy star field
      python_name: napari_gcbd.plugin.reader:star_field

  widgets:
    - {command: napari-gcbd.denoise, display_name: Denoise, tabify: true}
    - {command: napari-gcbd.extract_blocks, display_name: 1. Extract blocks, tabify: true}
    - {command: napari-gcbd.train_noise_model, display_name: 2. Train noise model, tabify: true}
    - {command: napari-gcbd.train_denoiser, display_name: 3. Train denoiser, tabify: true}
    - {command: napari-gcbd.apply, display_name: 4. Apply denoiser, tabify: true}
    - {command: napari-gcbd.report, display_name: Check the result, tabify: true}

  readers:
    - command: napari-gcbd.read
      accepts_directories: true
      filename_patterns:
        ["*.fits", "*.fit", "*.fts", "*.fits.gz", "*.fit.gz", "*.fts.gz", "*.fz",
         "*.tif", "*.tiff", "*.zarr"]

  writers:
    - command: napari-gcbd.write_tiff
      display_name: TIFF
      layer_types: [image+]
      filename_extensions: [.ome.tif, .ome.tiff, .tif, .tiff]
    - command: napari-gcbd.write_fits
      display_name: FITS
      layer_types: [image+]
      filename_extensions: [.fits, .fit, .fts, .fits.gz, .fit.gz, .fts.gz]
    - command: napari-gcbd.write_zarr
      display_name: OME-Zarr
      layer_types: [image+]
      filename_extensions: [.ome.zarr, .zarr]

  sample_data:
    - {command: napari-gcbd.microscopy_stack, key: microscopy_stack, display_name: Microscopy stack}
    - {command: napari-gcbd.star_field, key: star_field, display_name: Star field}
