"""The 3D figure of each thing in a street: triangles, materials and pictures, all made from code."""
