# Builds and checks the Raspberry Pi's wheel on an x86-64 Debian 12, with no Pi, Docker or root.
#
# make wheel   cross-build build/dist/treadid-*-linux_aarch64.whl
# make check   install it with its dependencies, and compare its decisions as a Cortex-A72

ROOT := $(abspath ../..)
BUILD := $(CURDIR)/build
VENV ?= $(ROOT)/.venv
SYSROOT := $(BUILD)/sysroot
PYTHON_VERSION := 3.11

ARM_PYTHON := qemu-aarch64-static -cpu cortex-a72 -L $(SYSROOT) $(SYSROOT)/usr/bin/python$(PYTHON_VERSION)
# The machine's own package database is left alone.
APT := apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures::=arm64 -o Debug::NoLocking=1 \
	-o Dir::State::lists=$(BUILD)/apt/lists -o Dir::State::status=$(BUILD)/apt/status \
	-o Dir::Cache=$(BUILD)/apt
# Debian 12 has glibc 2.36, and pip wants every older tag spelt out.
PIP_INSTALL := $(VENV)/bin/pip install --quiet --ignore-installed --no-warn-conflicts \
	--only-binary=:all: --python-version $(PYTHON_VERSION) --platform linux_aarch64 \
	$(foreach minor,$(shell seq 17 36),--platform manylinux_2_$(minor)_aarch64) \
	--platform manylinux2014_aarch64

.PHONY: check wheel clean

# x86-64 runs the very source that the wheel was built from, so edits to the checkout do not matter.
check: wheel
	cd $(BUILD)/source && $(VENV)/bin/python setup.py --quiet build_ext --inplace
	rm -rf $(BUILD)/site
	$(PIP_INSTALL) --target $(BUILD)/site $(BUILD)/dist/*.whl
	cd $(ROOT) && ARM_PYTHON="$(ARM_PYTHON)" ARM_SITE=$(BUILD)/site \
		PYTHONPATH=$(BUILD)/source/edge $(VENV)/bin/pytest -v -rP benchmarks/aarch64.py

# Arm's Python runs the ordinary build, and calls the host's cross-compiler.
wheel: $(SYSROOT)/proc/cpuinfo $(BUILD)/tools
	rm -rf $(BUILD)/source $(BUILD)/dist
	mkdir -p $(BUILD)/source
	tar -C $(ROOT) --exclude-from=$(CURDIR)/not-source.txt -c . | tar -C $(BUILD)/source -x
	cd $(BUILD)/source && PYTHONPATH=$(BUILD)/tools CPPFLAGS="-idirafter $(SYSROOT)/usr/include" \
		$(ARM_PYTHON) -c 'from setuptools import build_meta; build_meta.build_wheel("../dist")' \
		>$(BUILD)/wheel.log
	@ls $(BUILD)/dist/*.whl

$(BUILD)/tools:
	$(PIP_INSTALL) --target $@ setuptools cffi

# onnxruntime reads /proc/cpuinfo, and crashes on the host's. This one is a Pi 4's.
$(SYSROOT)/proc/cpuinfo:
	mkdir -p $(BUILD)/apt/lists/partial $(BUILD)/apt/archives/partial $(SYSROOT)/proc
	touch $(BUILD)/apt/status
	$(APT) update
	$(APT) install --download-only --no-install-recommends python3 libpython3-dev libstdc++6
	for package in $(BUILD)/apt/archives/*.deb; do dpkg -x $$package $(SYSROOT) || exit; done
	for cpu in $$(seq 0 $$(($$(nproc --all) - 1))); do \
		printf 'processor\t: %d\nFeatures\t: fp asimd evtstrm crc32 cpuid\n' $$cpu; \
		printf 'CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\n'; \
		printf 'CPU part\t: 0xd08\nCPU revision\t: 3\n\n'; \
	done >$@

clean:
	rm -rf $(BUILD)
