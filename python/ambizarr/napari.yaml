name: ambizarr
display_name: ambizarr
contributions:
  commands:
    - id: ambizarr.get_reader
      title: Open with ambizarr
      python_name: ambizarr.napari_plugin:get_reader
    - id: ambizarr.refresh
      title: Refresh ambizarr layers
      python_name: ambizarr.napari_plugin:refresh
    - id: ambizarr.follow
      title: Follow growth
      python_name: ambizarr.napari_plugin._widget:Follow
  readers:
    - command: ambizarr.get_reader
      accepts_directories: true
      # Any other URL must end in a slash, so that napari offers no choice for a URL of a TIFF.
      filename_patterns: ["*.zarr", "*.zarr/*", "*.ozx", "*.ozx/*", "*://*/"]
  widgets:
    - command: ambizarr.follow
      display_name: Follow growth
  menus:
    napari/layers/data:
      - command: ambizarr.refresh
