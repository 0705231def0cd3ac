"""The public Python API, which `import centroidal_ros` gives."""
