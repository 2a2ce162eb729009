"""Synthetic pairs: backtranslation, selection and filtering."""
