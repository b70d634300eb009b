# Sourced from the project's root. Builds what tests and benchmarks need, under target/.
# shellcheck shell=bash

environments="$PWD/target/environments"

# uv installs no bytecode. Where Python may not save any either, as in many containers, every process
# that a test starts compiles all that it imports.
unset PYTHONDONTWRITEBYTECODE

# The newest zarr-python needs Python 3.12. Where there is none, uv fetches one.
find_python() {
  local candidate pyenv_versions
  pyenv_versions="$(pyenv root 2>/dev/null || true)/versions"
  for candidate in "$pyenv_versions"/3.1[2-4].*/bin/python python3.12 python3.13 python3.14; do
    if "$candidate" -c '' 2>/dev/null; then
      "$candidate" -c 'import sys; print(sys.executable)'
      return
    fi
  done
  echo 3.12
}

# environment NAME REQUIREMENT...
environment() {
  local home="$environments/$1"
  shift
  [ -x "$home/bin/python" ] || uv venv --quiet --python "$(find_python)" "$home"
  uv pip install --quiet --python "$home/bin/python" "$@"
}

# Activates an environment with a dependency group of pyproject.toml, and an S3 server.
set_up() {
  if [ ! -x "$environments/tools/bin/uv" ]; then
    python3 -m venv "$environments/tools"
    "$environments/tools/bin/pip" install --quiet uv
  fi
  # A company's or a cache's certificate is in the system's store.
  export PATH="$environments/tools/bin:$environments/minio/bin:$PATH" UV_SYSTEM_CERTS=1
  environment "$1" --group "$1" maturin
  export VIRTUAL_ENV="$environments/$1" PATH="$environments/$1/bin:$PATH"
  if ! command -v minio >/dev/null && command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$environments/minio" -c conda-forge minio-server || true
  fi
  if ! command -v minio >/dev/null; then
    [ "${CI:-}" != true ] || { echo "CI needs MinIO, or micromamba to install it" >&2; exit 1; }
    environment "$1" 'moto[server]'
  fi
}

# mdio-python pins its own zarr and xarray.
set_up_mdio() {
  environment mdio multidimio distributed zfpy==1.0.1
  export AMBIZARR_TEST_MDIO="$environments/mdio/bin/python"
}

# Everything that the tests compare with. zarrita reads Zarr for most viewers in browsers.
set_up_tests() {
  set_up test
  set_up_mdio
  environment old-zarr zarr==3.1.3
  environment zarr2 'zarr==2.18.*' 'numcodecs<0.16' aiohttp fsspec requests
  export AMBIZARR_TEST_OLD_ZARR="$environments/old-zarr/bin/python"
  export AMBIZARR_TEST_ZARR2="$environments/zarr2/bin/python"
  if command -v npm >/dev/null; then
    export AMBIZARR_TEST_ZARRITA="$environments/zarrita"
    [ -d "$AMBIZARR_TEST_ZARRITA/node_modules/zarrita" ] ||
      npm install --silent --no-audit --no-fund --prefix "$AMBIZARR_TEST_ZARRITA" zarrita@0.7.7
  fi
}

# Builds a wheel, and installs it where the Python tests look for it.
install_package() {
  rm -rf target/test-wheel
  # With the feature that the Rust tests turn on, their build of the crates is reused.
  maturin build --quiet --features ambizarr/probe --out target/test-wheel
  environment test --reinstall-package ambizarr target/test-wheel/*.whl
  environment old-zarr --reinstall-package ambizarr target/test-wheel/*.whl
}
