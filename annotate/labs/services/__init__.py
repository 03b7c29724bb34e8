from annotate.labs.services.results import record_patient_result, record_result

__all__ = ["record_patient_result", "record_result"]
