// The extension module. kernels.pyi documents what it offers.
#include "boundary.hpp"

PYBIND11_MODULE(kernels, module) {
    evalkit::bind_coco(module);
    evalkit::bind_detection(module);
    evalkit::bind_label_maps(module);
    evalkit::bind_classification(module);
    evalkit::bind_anomaly(module);
    evalkit::bind_files(module);
}
