import environ

#: A folder with DejaVuSans.ttf and DejaVuSans-Bold.ttf, for the letters that PDF's own fonts lack.
PDF_FONTS = environ.Env().str("USEAGENT_PDF_FONTS", "/usr/share/fonts/truetype/dejavu")
