"""The names of TOSA's profiles and extensions, as desc.json spells them."""

PRO_INT = "tosa-pro-int"
PRO_FP = "tosa-pro-fp"
PROFILES = (PRO_INT, PRO_FP)
EXTENSIONS = (
    "tosa-ext-int16",
    "tosa-ext-int4",
    "tosa-ext-bf16",
    "tosa-ext-fp8e4m3",
    "tosa-ext-fp8e5m2",
    "tosa-ext-fft",
    "tosa-ext-variable",
    "tosa-ext-controlflow",
    "tosa-ext-dynamic",
    "tosa-ext-doubleround",
    "tosa-ext-inexactround",
)
