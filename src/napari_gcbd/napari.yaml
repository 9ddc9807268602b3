name: napari-gcbd
display_name: GCBD
visibility: public
categories: [Image Processing, IO]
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
    - id: napari-gcbd.batch
      title: Denoise many files
      python_name: napari_gcbd.plugin.widgets.batch:Batch
    - id: napari-gcbd.read
      title: Read an image with its axes and calibration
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
    - id: napari-gcbd.write_hdf5
      title: Write HDF5
      python_name: napari_gcbd.plugin.writer:write_layers
    - id: napari-gcbd.write_mrc
      title: Write MRC
      python_name: napari_gcbd.plugin.writer:write_layers
    - id: napari-gcbd.microscopy_stack
      title: Open a noisy microscopy stack
      python_name: napari_gcbd.plugin.reader:microscopy_stack
    - id: napari-gcbd.two_channels
      title: Open a noisy z-stack of two channels
      python_name: napari_gcbd.plugin.reader:two_channels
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
    - {command: napari-gcbd.batch, display_name: Batch, tabify: true}

  readers:
    # PNG, JPEG and .npy are left to napari. npe2 cannot offer a reader for Zarr folders alone.
    - command: napari-gcbd.read
      accepts_directories: true
      filename_patterns:
        ["*.fits", "*.fit", "*.fts", "*.fits.gz", "*.fit.gz", "*.fts.gz",
         "*.fits.bz2", "*.fit.bz2", "*.fts.bz2", "*.fz",
         "*.tif", "*.tiff", "*.lsm", "*.stk", "*.qpi", "*.pcoraw", "*.qptiff", "*.ptiff", "*.ptif",
         "*.gel", "*.seq", "*.svs", "*.avs", "*.scn", "*.zif", "*.ndpi", "*.bif", "*.tf8", "*.tf2",
         "*.btf", "*.eer",
         "*.zarr", "*.h5", "*.hdf5", "*.nwb", "*.czi", "*.nd2", "*.lif",
         "*.mrc", "*.mrcs", "*.map", "*.rec", "*.st", "*.ali", "*.dv", "*.r3d"]

  # Unless the user picks one, npe2 takes the writer with the longest matching suffix, and then the
  # one with the fewest layer types. So these name two types, and no suffix longer than napari's:
  # its own writer keeps every file that it could write before.
  writers:
    - command: napari-gcbd.write_tiff
      display_name: TIFF or OME-TIFF
      layer_types: [image+, labels*]
      filename_extensions: [.tif, .tiff]
    - command: napari-gcbd.write_fits
      display_name: FITS
      layer_types: [image+, labels*]
      filename_extensions:
        [.fits, .fit, .fts, .fits.gz, .fit.gz, .fts.gz, .fits.bz2, .fit.bz2, .fts.bz2]
    - command: napari-gcbd.write_zarr
      display_name: OME-Zarr
      layer_types: [image+, labels*]
      filename_extensions: [.ome.zarr, .zarr]
    - command: napari-gcbd.write_hdf5
      display_name: HDF5
      layer_types: [image+, labels*]
      filename_extensions: [.h5, .hdf5]
    - command: napari-gcbd.write_mrc
      display_name: MRC
      layer_types: [image+, labels*]
      filename_extensions: [.mrc, .mrcs, .map, .rec, .st, .ali]

  sample_data:
    - {command: napari-gcbd.microscopy_stack, key: microscopy_stack, display_name: Microscopy stack}
    - {command: napari-gcbd.two_channels, key: two_channels, display_name: Two channels}
    - {command: napari-gcbd.star_field, key: star_field, display_name: Star field}
