"""What stones are made of, and what labs call it in English, French, German, Spanish, Italian, Dutch and Portuguese.

Names are compared without case, accents, spaces, hyphens, full stops or brackets, so none is listed twice for those.
"""

# Key: names. The first is the one that we show.
_NAMES = {
    "com": "whewellite, whewelite, wewellite, whewellit, whewellita, whewelliet, COM, WW, C1, CaC2O4.H2O, CaOxM",
    "cod": "weddellite, weddelite, wedellite, wheddelite, wheddellite, weddellit, weddelit, weddellita, weddelliet, "
    "COD, WD, C2, CaC2O4.2H2O, CaOxD",
    "calcium_oxalate": "calcium oxalate, Ca oxalate, CaOx, Ca oxal, calcium ox, oxalate, oxalat, CaC2O4, Ca oxalat, "
    "oxalate de calcium, oxalate calcique, calciumoxalat, kalziumoxalat, calciumoxalaat, oxalato cálcico, "
    "oxalato de calcio, ossalato di calcio",
    "calcium_oxalate_trihydrate": "calcium oxalate trihydrate, caoxite, COT",
    "apatite": "apatite, apatit, apatita, apatiet, hydroxy- and carbonate- apatite, carbonate- and hydroxy- apatite, "
    "hydroxyl- and carbonate- apatite",
    "hydroxyapatite": "hydroxyapatite, hydroxylapatite, hydroxyapatit, hydroxylapatit, hidroxiapatita, idrossiapatite, "
    "hydroxyapatiet, HAP, HA, basic calcium phosphate, Ca10(PO4)6(OH)2, Ca5(PO4)3OH",
    "carbonate_apatite": "carbonate apatite, carbonated apatite, carbapatite, carboapatite, carbapatit, dahllite, "
    "dahlite, dahllit, dahllita, karbonatapatit, carbonatapatit, carbonated calcium phosphate, "
    "carbonate hydroxyapatite, carbonated hydroxyapatite, calcium carbonate apatite, carbapatita, carboapatita, "
    "apatita carbonatada, carbonato apatite, carbonato apatita, carbonaatapatiet, apatite carbonatée, "
    "phosphate de calcium carbonaté, phosphate de calcium carbonaté cristallisé",
    "calcium_phosphate": "calcium phosphate, Ca phosphate, Ca phos, calcium phos, CaP, CALP, CaPO4, calciumphosphat, "
    "kalziumphosphat, Ca phosphat, phosphate de calcium, phosphate calcique, fosfato cálcico, fosfato de calcio, "
    "fosfato di calcio, calciumfosfaat",
    "brushite": "brushite, brushit, bruschit, brushita, brushiet, calcium hydrogen phosphate, Ca hydrogen phosphate, "
    "calcium monohydrogen phosphate, calcium acid phosphate, dicalcium phosphate, CaHPO4, CaHPO4.2H2O, CHPD, DCPD, "
    "BRU, BR, calciumhydrogenphosphat, kalziumhydrogenphosphat, phosphate dicalcique, "
    "hydrogénophosphate de calcium, phosphate acide de calcium",
    "monetite": "monetite, monetit",
    "whitlockite": "whitlockite, whitlockit, whitlockita, tricalcium phosphate, phosphate tricalcique, TCP, WK",
    "calcium_magnesium_phosphate": "calcium magnesium phosphate",
    "octacalcium_phosphate": "octacalcium phosphate, octocalcium phosphate, phosphate octocalcique, OCP, "
    "octacalciumphosphat, oktakalziumphosphat",
    "amorphous_calcium_phosphate": "amorphous calcium phosphate, amorphous carbonated calcium phosphate, ACCP, PACC, "
    "phosphate amorphe de calcium carbonaté, amorphes calciumphosphat",
    "struvite": "struvite, struvit, struviet, estruvita, magnesium ammonium phosphate, ammonium magnesium phosphate, "
    "Mg ammonium phosphate, Mg ammon phos, mag amm phos, triple phosphate, tripelphosphat, MAP, MAPH, MGAP, STR, PAM, "
    "MgNH4PO4, MgNH4PO4.6H2O, NH4MgPO4, phosphate ammoniaco-magnésien, magnesiumammoniumphosphat, "
    "ammoniummagnesiumphosphat, fosfato amónico magnésico, fosfato ammonio magnesiaco, infection stone, infektstein",
    "dittmarite": "dittmarite, dittmarit",
    "newberyite": "newberyite, newberyit, magnesium hydrogen phosphate, magnesium acid phosphate, MgHPO4",
    "uric_acid": "uric acid, urate, urat, uricite, uricit, uricita, UA, UAA, AU, AU0, URICA, acide urique, Harnsäure, "
    "Harnsaeure, ácido úrico, urinezuur, C5H4N4O3",
    "uric_acid_dihydrate": "uric acid dihydrate, UAD, AU2",
    "uric_acid_monohydrate": "uric acid monohydrate",
    "ammonium_urate": "ammonium urate, ammonium acid urate, ammonium hydrogen urate, ammonium biurate, NH4 urate, "
    "NH4 acid urate, AAU, urate d'ammonium, urate acide d'ammonium, ammoniumurat, ammoniumhydrogenurat, "
    "urato amónico, urato de amonio, urato di ammonio, ammoniumuraat",
    "sodium_urate": "sodium urate, sodium acid urate, sodium hydrogen urate, sodium uric acid, monosodium urate, "
    "Na urate, Na acid urate, MSU, urate de sodium, urate acide de sodium, natriumurat, natriumhydrogenurat, "
    "urato sódico, urato de sodio, urato di sodio",
    "potassium_urate": "potassium urate, potassium acid urate, urate de potassium, kaliumurat",
    "calcium_urate": "calcium urate, urate de calcium, calciumurat",
    "cystine": "cystine, L-cystine, cysteine, cystin, L-cystin, zystin, cistina, CYS, CYSC",
    "xanthine": "xanthine, xanthin, xantina",
    "dihydroxyadenine": "2,8-dihydroxyadenine, dihydroxyadenine, dihydroxyadenin, dihidroxiadenina, DHA",
    "calcium_carbonate": "calcium carbonate, Ca carbonate, CaCO3, calcite, calcit, aragonite, vaterite, "
    "carbonate de calcium, calciumcarbonat, kalziumkarbonat, carbonato cálcico",
    "matrix": "matrix, organic matrix, organic material, organic matter, matrice, trame, matière organique, "
    "organisches material, materia orgánica",
    "protein": "protein, proteins, mucoprotein, protéine, protéines, proteína, proteínas, Eiweiß, trame protéique",
    "blood": "blood, dried blood, blood clot, sang, caillot, Blut, Blutkoagel, sangre",
    "tissue": "tissue, cellular material, tissu, Gewebe",
    "drug": "drug, drug stone, drug metabolite",
    "triamterene": "triamterene, triamteren",
    "oxypurinol": "oxypurinol, oxipurinol",
    "amoxicillin": "amoxicillin, amoxicilline",
    "indinavir": "indinavir",
    "atazanavir": "atazanavir",
    "sulfadiazine": "sulfadiazine, sulphadiazine, sulfadiazin, N-acetylsulfadiazine",
    "acetylsulfamethoxazole": "N-acetylsulfamethoxazole, acetylsulfamethoxazole, sulfamethoxazole",
    "ceftriaxone": "ceftriaxone, ceftriaxon",
    "ciprofloxacin": "ciprofloxacin, ciprofloxacine",
    "guaifenesin": "guaifenesin",
    "ephedrine": "ephedrine, ephedrin",
    "felbamate": "felbamate",
    "melamine": "melamine, melamin",
    "cholesterol": "cholesterol, Cholesterin, colesterol",
    "calcium_bilirubinate": "calcium bilirubinate, Ca bilirubinate, bilirubinate, bilirubinate de calcium",
    "calcium_palmitate": "calcium palmitate, Ca palmitate",
    "calcium_stearate": "calcium stearate, Ca stearate",
    "silica": "silica, quartz, quarz, silice, silicon dioxide",
    "gypsum": "gypsum, gypse, Gips",
    "feldspar": "feldspar, feldspath, Feldspat",
    "cellulose": "cellulose, Zellulose",
    "suture": "suture, suture material, Nahtmaterial",
    "other": "other, others, autre, autres, sonstige, sonstiges, andere, otros, unidentified",
}
NAMES = {key: names.split(", ") for key, names in _NAMES.items()}

HYDRATE_NAMES = {
    "none": "anhydrous, anhydre, wasserfrei, wasserfreie, anhidro, anidro",
    "one": "monohydrate, monohydrated, monohydr, monohyd, mono, monohydrat, monohydraat, monohidrato, monohidratado, "
    "monoidrato",
    # Lab handbooks write "dehydrate" for the dihydrate.
    "two": "dihydrate, dihydrated, dehydrate, dihydr, dihyd, dihydrat, dihydraat, dihidrato, dihidratado, diidrato",
    "three": "trihydrate, trihydrat",
    "six": "hexahydrate, hexahydrat, hexahidrato, hexahidratado",
    "hydroxyl": "hydroxyl form",
    "carbonate": "carbonate form",
}
# What a component is once its water, or its form, is stated.
HYDRATES = {
    "calcium_oxalate": {"one": "com", "two": "cod", "three": "calcium_oxalate_trihydrate"},
    "uric_acid": {"none": "uric_acid", "one": "uric_acid_monohydrate", "two": "uric_acid_dihydrate"},
    "brushite": {"two": "brushite", "none": "monetite"},
    "struvite": {"six": "struvite", "one": "dittmarite"},
    "newberyite": {"three": "newberyite"},
    "sodium_urate": {"one": "sodium_urate"},
    "calcium_phosphate": {"hydroxyl": "hydroxyapatite", "carbonate": "carbonate_apatite"},
}

APATITES = {"apatite", "hydroxyapatite", "carbonate_apatite"}
# The narrower names that a broad one covers.
FORMS = {
    "calcium_oxalate": {"com", "cod", "calcium_oxalate_trihydrate"},
    "calcium_phosphate": APATITES
    | {"brushite", "monetite", "whitlockite", "calcium_magnesium_phosphate"}
    | {"octacalcium_phosphate", "amorphous_calcium_phosphate"},
    "apatite": APATITES - {"apatite"},
    "uric_acid": {"uric_acid_monohydrate", "uric_acid_dihydrate"},
}
ORGANIC = {"matrix", "protein", "blood", "tissue"}
# Gallstone material and artefacts: the wrong thing reached the lab.
FOREIGN = {"cholesterol", "calcium_bilirubinate", "calcium_palmitate", "calcium_stearate"} | {
    *("silica", "gypsum", "feldspar", "cellulose", "suture")
}
# Abbreviations that labs use for different things.
AMBIGUOUS = {"co": "calcium oxalate or a carbonate", "ca": "carbonate apatite or calcium"}

OTHER = "other:"  # followed by free text, for the hundred rare components that are not listed here


def is_component(key: str) -> bool:
    return key in NAMES or key.startswith(OTHER)


def label(key: str) -> str:
    return f"other ({key.removeprefix(OTHER)})" if key.startswith(OTHER) else NAMES[key][0]


def covers(broad: str, narrow: str) -> bool:
    return broad == narrow or narrow in FORMS.get(broad, ())
