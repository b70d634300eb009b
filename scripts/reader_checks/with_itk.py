"""ITK's reader of OME-Zarr 0.4, which lists x first, and reads one channel at a time."""

import itk
import sample

for channel, expected in enumerate(sample.pixels()):
    reader = itk.OMEZarrNGFFImageIO.New()
    reader.SetChannelIndex(channel)
    image = itk.imread("v2.zarr", imageio=reader)
    position, voxel = (list(own)[:3][::-1] for own in (image.GetOrigin(), image.GetSpacing()))
    sample.check_pixels(itk.array_from_image(image)[0], expected, position, voxel)
sample.report("itk-ioomezarrngff", "the v2 copy, with positions")
