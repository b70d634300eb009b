"""ITK's reader of OME-Zarr 0.4, which lists x first."""

import itk
import sample

image = itk.imread("v2.zarr", imageio=itk.OMEZarrNGFFImageIO.New())
position, voxel = (list(own)[:3][::-1] for own in (image.GetOrigin(), image.GetSpacing()))
sample.check_pixels(itk.array_from_image(image), sample.pixels(), position, voxel)
sample.report("itk-ioomezarrngff", "the v2 copy, with positions")
