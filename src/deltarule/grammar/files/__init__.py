"""The files of OTSoft, maxent.ot, HGR, Praat and spreadsheets."""
