"""The words of a report other than its components. Each entry is (kind, value): phrases."""

WORDS = {
    ("qualifier", "trace"): "trace, traces, tr, Spur, Spuren, traza, trazas, tracce, indicios, sporen",
    ("qualifier", "major"): "major, mainly, mostly, primarily, predominantly, predominant, chiefly, main, primary, "
    "principal, principally, dominant, majority, largely, majoritaire, majoritairement, principalement, majeur, "
    "surtout, essentiellement, überwiegend, vorwiegend, hauptsächlich, Hauptbestandteil, Hauptkomponente, "
    "mayoritario, principalmente, prevalentemente",
    ("qualifier", "minor"): "minor, some, a little, small amount, small amounts, lesser amounts, secondary, "
    "minoritaire, mineur, secondaire, un peu, wenig, etwas, Nebenbestandteil, Nebenkomponente, minoritario",
    ("qualifier", "present"): "present, yes, positive, pos, présente, présents, positif, positiv, vorhanden, positivo",
    # Denials, by the side of the name on which they stand.
    ("no", ""): "no, not, without, neither, negative for, free of, absence of, pas de, pas d, sans, absence de, "
    "absence d, aucun, aucune, ni, kein, keine, keinen, ohne, sin, senza, geen, non",
    ("absent", ""): "not detected, not observed, not present, not identified, not seen, not found, none, absent, "
    "none detected, none seen, none observed, negative, neg, nil, ND, undetected, undetectable, not detectable, "
    "excluded, ruled out, "
    "non détecté, non détectée, non observé, non retrouvé, absente, négatif, néant, nicht nachweisbar, "
    "nicht nachgewiesen, nicht vorhanden, negativ, negativo, ausente, assente, no detectado",
    ("rest", ""): "remainder, balance, rest, reste, resto",
    ("bound", "less_than"): "less than, under, below, up to, moins de, inférieur à, unter, weniger als, menos de",
    ("bound", "more_than"): "more than, greater than, over, above, at least, plus de, supérieur à, über, mehr als",
    ("percent", ""): "percent, per cent, pct, pour cent, Prozent, por ciento",
    ("layer", "nidus"): "nidus, nidi, nucleus, core, centre, center, inner, inner layer, noyau, au centre, Kern, "
    "Steinkern, Zentrum, núcleo",
    ("layer", "body"): "body, bulk, middle layer, section, corps, coupe, Körper, Mantel, cuerpo",
    ("layer", "shell"): "shell, surface, outer, outer layer, outer layers, crust, coating, periphery, cortex, "
    "exterior, périphérie, Schale, Hülle, Rinde, Oberfläche, superficie, corteza",
    ("layer", "whole"): "whole, overall, entire, global, globale, gesamt, insgesamt, Gesamtzusammensetzung",
    # What follows is the result, whatever came before.
    ("intro", "heading"): "composition, result, results, first component, first constituent, résultat, résultats, "
    "Zusammensetzung, Ergebnis, Befund, composición, composizione, resultado, samenstelling",
    ("intro", ""): "composed, consists, consist, consisting, consisted, comprises, comprising, comprised, contains, "
    "containing, made of, made up of, shows, showed, reveals, revealed, composé, composés, constitué, constitués, "
    "besteht, bestehend, compuesto, composto",
    ("and", ""): "and, or, nor, plus, et, ou, und, oder, sowie, y, e",
    ("with", ""): "with, but, also, avec, mais, mit, aber, con, met",
    ("with", "outside"): "around, surrounding, surrounded, covered, coated, entouré, recouvert, umgeben",
    # Labels of fields that describe the specimen or the order.
    ("field", ""): "weight, mass, size, colour, color, source, site, description, appearance, texture, shape, number, "
    "count, quantity, name, patient, physician, doctor, accession, MRN, DOB, date, ID, lab, laboratory, method, photo, "
    "received, collected, reported, specimen, sample, poids, masse, taille, couleur, aspect, nombre, origine, méthode, "
    "Gewicht, Größe, Farbe, Anzahl, Material, Methode, Datum, peso, tamaño",
    # What follows says what a finding means.
    ("aside", "meaning"): "typical of, suggests, suggest, suggesting, suggestive, associated with, évoque, évocateur, "
    "en faveur, typique de, typique d, Hinweis auf, typisch für",
    # Signs that a sentence is about stones in general, or about an earlier one.
    ("aside", ""): "most common, commonest, common, commonly, typical, typically, usually, often, frequently, "
    "account for, accounts for, accounting for, of stones, of all, of cases, of kidney stones, stone formers, "
    "patients, risk, associated, recommend, recommended, treatment, treated, therapy, "
    "diet, dietary, prevention, history, previous, previously, prior, indication, medication, medications, clinical, "
    "are reported, not reported, are not reported, is not reported, tested for, screened for, can detect, detects, "
    "may contain, can contain, many, most stones, tested, rare, "
    "detection limit, limit of detection, rounded, such as, for example, reference, accredited, certified, "
    "antécédent, antécédents, fréquent, fréquents, souvent, risque, traitement, "
    "häufig, häufigste, häufigsten, Risiko, Therapie, Empfehlung, Anamnese, Vorbefund, Nachweisgrenze",
    ("small print", ""): "interpretive information, interpretive data, additional information, general information, "
    "test information, disclaimer, this test was developed",
    ("no result", "The lab had too little material"): "insufficient, QNS, quantity not sufficient, too small, "
    "insuffisant, insuffisante, zu wenig, unzureichend, insuficiente",
    ("no result", "The lab found that the specimen is not a stone"): "not a stone, not a calculus, no stone, "
    "no calculus, no calculi, not a urinary stone, not a urinary calculus, not consistent with, artefact, artifact, "
    "pas un calcul, pas de calcul, kein Stein, kein Harnstein, kein Konkrement",
    ("no result", "The text points to a note or report. Paste the composition from there"): "see note, see notes, "
    "see comment, see comments, see report, see below, see attached, voir commentaire, siehe Befund",
    ("no result", "The result is not back yet"): "pending, to follow, awaited, en cours, en attente, folgt, ausstehend",
    ("filler", "stone"): "stone, stones, calculus, calculi, calcul, calculs, Stein, Steine, Harnstein, Nierenstein, "
    "Konkrement, cálculo, calcolo, lithiase",
    ("filler", ""): "a, an, the, of, is, are, was, were, be, as, in, at, by, on, to, for, from, it, its, this, that, "
    "has, there, which, form, type, pure, purely, only, all, entirely, mixed, mixture, admixed, approximately, "
    "approx, about, circa, nearly, estimated, detected, identified, observed, seen, found, noted, evidence, sign, "
    "any, amount, amounts, apparent, small, thin, layer, layers, component, components, constituent, constituents, "
    "crystals, crystalline, fragment, fragments, percentage, analysis, analysed, analyzed, determined, report, final, "
    "interpretation, comment, note, conclusion, consistent, submitted, morphology, Daudon, FTIR, IR, infrared, "
    "spectroscopy, spectrum, XRD, X-ray, diffraction, microscopy, kidney, renal, ureter, ureteral, ureteric, bladder, "
    "urinary, left, right, brown, tan, yellow, black, white, grey, gray, beige, dark, light, hard, rough, smooth, "
    "le, la, les, l, un, une, de, d, du, des, en, est, sont, par, pur, mixte, environ, env, présence, détecté, "
    "composant, composants, constituant, constituants, couche, analyse, infrarouge, spectrophotométrie, morphologie, "
    "morphologique, rénal, urinaire, der, die, das, dem, ein, eine, einem, aus, von, im, zu, ist, etwa, rein, reiner, "
    "reines, Anteil, Anteile, Nachweis, nachweisbar, nachgewiesen, Mischstein, Steinanalyse, Harnsteinanalyse, Typ, "
    "Komponente, Bestandteil, el, del, di, da, puro, tipo, van",
}
