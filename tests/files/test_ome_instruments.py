"""What an OME-TIFF says of its instrument reaches the result, in XML that is valid."""

import ome_types
import pytest
import tifffile

import napari_gcbd as gcbd

LASERS = {
    "2016-06": '<Laser ID="LightSource:0" Model="Sapphire" Wavelength="488"/>',
    "2013-06": '<LightSource ID="LightSource:0" Model="Sapphire"><Laser Wavelength="488"/>'
    "</LightSource>",
}
XML = """<?xml version="1.0" encoding="UTF-8"?>
<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/{year}">
<Experimenter ID="Experimenter:0" LastName="O&apos;Neil &lt;lab&gt;"/>
<Instrument ID="Instrument:0"><Microscope Model="{model}"/>{laser}
<Detector ID="Detector:0" Model="Orca"/><Objective ID="Objective:0" LensNA="1.4"/></Instrument>
<Image ID="Image:7"><AcquisitionDate>2020-01-02T03:04:05</AcquisitionDate>
<ExperimenterRef ID="Experimenter:0"/><InstrumentRef ID="Instrument:0"/>
<ObjectiveSettings ID="Objective:0" Medium="Oil"/>
<Pixels ID="Pixels:7" DimensionOrder="XYCZT" Type="uint16"
 SizeX="9" SizeY="8" SizeC="1" SizeZ="1" SizeT="1">
<Channel ID="Channel:7:0" SamplesPerPixel="1"><LightSourceSettings ID="LightSource:0"/>
<DetectorSettings ID="Detector:0" Gain="2.5"/></Channel><TiffData/></Pixels>
<ROIRef ID="ROI:0"/><AnnotationRef ID="Annotation:0"/><AnnotationRef ID="Annotation:1"/></Image>
<StructuredAnnotations>
<XMLAnnotation ID="Annotation:0"><Value><Lamp xmlns="urn:maker">on</Lamp>
<ScanSettings xmlns="" ID="fast"/></Value></XMLAnnotation>
<MapAnnotation ID="Annotation:1" Namespace="openmicroscopy.org/PyramidResolution">
<Value><M K="1">4 4</M></Value></MapAnnotation></StructuredAnnotations>
<ROI ID="ROI:0"><Union><Point ID="Shape:0" X="1" Y="1"/></Union></ROI></OME>"""


@pytest.fixture
def acquired(tmp_path, pixels):
    def read(model, year="2016-06"):
        xml, path = (
            XML.format(year=year, model=model, laser=LASERS[year]),
            tmp_path / f"{model}.tif",
        )
        tifffile.imwrite(path, pixels((8, 9)), description=xml, metadata=None)
        return gcbd.read(path)[0]

    return read


def parsed(path):
    return ome_types.from_xml(tifffile.tiffcomment(path).encode(), validate=True)


@pytest.mark.parametrize("year", LASERS)
def test_the_instrument_and_its_settings_are_kept(tmp_path, acquired, year):
    source = acquired("Axio", year)
    for _ in range(2):
        gcbd.write(tmp_path / "out.tif", source, overwrite=True)
    ome = parsed(tmp_path / "out.tif")
    (instrument,), (image,), (annotation,) = ome.instruments, ome.images, ome.structured_annotations
    assert (instrument.microscope.model, instrument.lasers[0].wavelength) == ("Axio", 488)
    assert (image.objective_settings.ref.lens_na, image.acquisition_date.year) == (1.4, 2020)
    assert image.experimenter_ref.ref.last_name == "O'Neil <lab>"
    (channel,) = image.pixels.channels
    assert (channel.detector_settings.gain, channel.detector_settings.ref.model) == (2.5, "Orca")
    assert channel.light_source_settings.ref.model == "Sapphire"
    held = [element.qname for element in annotation.value.any_elements]
    assert held == ["{urn:maker}Lamp", "ScanSettings"]
    assert ([ref.id for ref in image.annotation_refs], image.roi_refs) == ([annotation.id], [])


@pytest.mark.parametrize("name", ["out.tif", "out.zarr"])
def test_images_of_two_files_each_keep_their_own(tmp_path, acquired, name):
    gcbd.write(tmp_path / name, [acquired("Axio"), acquired("Eclipse")])
    if name == "out.tif":
        ome = parsed(tmp_path / name)
    else:
        ome = ome_types.from_xml(tmp_path / name / "OME/METADATA.ome.xml", validate=True)
    models = [image.instrument_ref.ref.microscope.model for image in ome.images]
    assert models == ["Axio", "Eclipse"]


def test_a_real_file(shared_data, tmp_path):
    path = shared_data / "files/microscopy/s_1_t_1_c_1_z_1.ome.tiff"
    gcbd.write(tmp_path / "out.tif", gcbd.read(path))
    old, new = ome_types.from_tiff(path), parsed(tmp_path / "out.tif")
    assert old.instruments
    assert (new.instruments, new.experimenters) == (old.instruments, old.experimenters)
    assert new.images[0].objective_settings == old.images[0].objective_settings
    assert new.images[0].pixels.channels == old.images[0].pixels.channels


def test_a_real_set_of_files_in_the_schema_of_2012(shared_data, tmp_path):
    first = min((shared_data / "files/microscopy/multifile_ome").iterdir())
    gcbd.write(tmp_path / "out.tif", gcbd.read(first))
    dates = [
        [i.acquisition_date for i in ome.images]
        for ome in (ome_types.from_tiff(first), parsed(tmp_path / "out.tif"))
    ]
    assert dates[0] == dates[1] != [None]
